kind: PodList
items:
  - metadata: {name: a}
  - metadata:
      name: >-
        b
  - metadata: {name: !!str 3}
  - metadata: {name: d}
---
kind: E
metadata: {name: e}
