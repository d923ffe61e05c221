"""Feed XML's text, decoded, to the nodes that are reading."""

from bsp.formats.xml.decoder import BOMB, decode_piece, plain_end
from bsp.query.upward.reading.text_tests import Strings, feed
from bsp.query.upward.reading.walker import note_fault, refuse
from bsp.query.upward.reading.xml_names import XmlWalker


def read_text(walker: XmlWalker, strings: Strings, begin: int, end: int, mode: int) -> None:
    state, data, decoder = walker.state, walker.events.window, walker.decoder
    at = plain_end(decoder, data, begin, end, mode)
    strings.is_blank &= at == begin
    feed(state, strings, data, begin, at)
    while at < end:
        decoder.text.size, decoder.origin = 0, walker.events.origin
        at = decode_piece(decoder, data, at, end, mode)
        strings.is_blank &= decoder.text.size == 0 and not decoder.error
        feed(state, strings, decoder.text.items, 0, decoder.text.size)
        if decoder.error == BOMB:
            refuse(walker, BOMB, decoder.error_at)
        elif decoder.error:
            note_fault(walker, strings, decoder.error, decoder.error_at)
