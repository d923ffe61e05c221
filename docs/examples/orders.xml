<orders day="2024-03-01">
  <sales>
    <sale id="1"><item>flask</item><price>12.50</price></sale>
    <sale id="2"><item>pipette</item><price>80.00</price></sale>
    <sale id="3"><item>slide</item><price>0.25</price></sale>
  </sales>
  <refunds>
    <refund id="2" reason="bent"/>
    <refund id="3" reason="cracked"/>
  </refunds>
</orders>
