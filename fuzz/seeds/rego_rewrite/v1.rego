package c
import rego.v1
default allow := false
default g(_) := 0
allow if every k, v in input.m { k != v }
deny contains m if { some i, m in {1, 2} | set(); not i, m in [1.5] }
o[k] := {x: y | some x in input; y := [z | z := x % 2]} if k := {s | walk(input, [s, 1])} & {1}
p.q.r := true
