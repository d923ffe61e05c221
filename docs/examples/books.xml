<?xml version="1.0" encoding="UTF-8"?>
<books>
  <book id="b1"><title>On the Origin of Species</title><author>Darwin</author><year>1859</year></book>
  <book id="b2"><title>On Growth and Form</title><author>Thompson</author><year>1917</year></book>
  <book id="b3"><title>Numerical Taxonomy</title><author>Sneath</author><author>Sokal</author><year>1973</year></book>
</books>
