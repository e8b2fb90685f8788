<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="kverify" tests="4" failures="1" errors="2" skipped="0">
  <testsuite name="a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv" tests="3" failures="1" errors="1" skipped="0">
    <testcase classname="a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv" name="k&lt;TILE = 8&gt;" file="a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv" line="1">
      <system-out>proved: k&lt;TILE = 8&gt; (a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv:1)
  requires N &lt; 8
  3 obligations: bounds 2, race 1
  certificate: certificates/k.kcert

</system-out>
    </testcase>
    <testcase classname="a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv" name="k" file="a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv" line="1">
      <failure type="race" message="two threads touch `s[1]`">error[race]: two threads touch `s[1]`
  --&gt; a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv:2:10
 2 |     /* é */ s[t] = 1; // &lt;/script&gt;&lt;b&gt;
   |             ^^^^ thread 1 writes it
 3 |   /* 漢字 */    let v = s[t + 1]; // �[31m
   |                        -------- thread 0 reads it
   = replayed with N = 17
   = help: guard it with `if t &lt; N { }` (checked: the kernel is then proved)
   = thread 1, since its last barrier:
       line 1: passes `sync`
       ... 3 more
       line 2: writes `s[1]`
   = thread 0, since its last barrier:
       line 1: passes `sync`
       line 3: reads `s[1]`
refuted: k (a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv:1)

</failure>
    </testcase>
    <testcase classname="a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv" name="k" file="a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv" line="1">
      <error type="bounds" message="could not show that 5% &lt; N">unknown[bounds]: could not show that 5% &lt; N
  --&gt; a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv:3:19
 3 |   /* 漢字 */    let v = s[t + 1]; // �[31m
   |                        ^^^^^^^^
   = help: add an invariant
unknown: k (a &lt;b&gt;/100% &quot;c&quot;, d&#39;s:é.kv:1)
  not proved: bounds
  proved if those hold: race

</error>
    </testcase>
  </testsuite>
  <testsuite name="not � UTF-8.kv" tests="1" failures="0" errors="1" skipped="0">
    <testcase classname="not � UTF-8.kv" name="input error 1" file="not � UTF-8.kv" line="0">
      <error type="input" message="cannot read this file">error: cannot read this file
  --&gt; not � UTF-8.kv
</error>
    </testcase>
  </testsuite>
</testsuites>
