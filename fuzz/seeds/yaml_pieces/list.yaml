apiVersion: v1
items:
- kind: A
  metadata: {name: a}
  text: |+
    one

- kind: B
  metadata:
    name: "b
      c"
# A comment
- {kind: C, metadata: {name: 'c'}, list: [1, 0o7, ~]}
- &d {kind: D, metadata: {name: d}}
- <<: *d
kind: List
