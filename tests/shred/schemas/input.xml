<shop xmlns:x="urn:x" day="2024-03-01">
  <sale id="1" at="2024-03-01T10:00:00Z"><x:note>a</x:note><x:note>b</x:note><price unit="EUR">12.50</price><key>s</key><more><b>1</b></more></sale>
  <sale id="2" at="2024-03-02T10:00:00Z"><paid>true</paid><weight>1.5</weight></sale>
</shop>
