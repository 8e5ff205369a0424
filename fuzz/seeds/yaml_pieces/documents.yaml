kind: A
metadata: {name: a}
text: |
  one
---
kind: B
metadata:
  name: b
...
%YAML 1.2
---
{kind: C, metadata: {name: "c"}}
---
# Empty
---
kind: List
items: [{kind: D, metadata: {name: d}}]
