<?xml version="1.0" encoding="UTF-8"?>
<callgrove-trees version="1">
  <frame id="0" name="bank::deposits" file="tests/bank.rs" line="4" test-code="true"/>
  <frame id="1" name="bank::deposit" file="src/lib.rs" line="10"/>
  <frame id="2" name="&lt;[u8; 4] as bank::Pin&gt;::check"/>
  <frame id="3" name="say &quot;&amp;&quot;\u{a}"/>
  <test name="deposits" outcome="passed" seconds="0.0125">
    <call node="1" frame="0">
      <call node="2" frame="1">
        <call node="4" frame="2"/>
      </call>
      <call node="3" frame="3"/>
    </call>
  </test>
  <test name="withdraws" outcome="timeout" seconds="0.0125">
    <after test="deposits"/>
    <doubt reason="a child process was not traced"/>
  </test>
</callgrove-trees>
