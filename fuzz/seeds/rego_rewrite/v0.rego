package a.b
import data.lib.x as y
violation[{"msg": msg}] {
  c := input.spec.containers[_]
  not y.ok(c.image, -1)
  msg := sprintf(`%v`, [c["name"]])
} {
  some i
  [a, _] = input.p[i]
  (a + 1) * 2 >= 3 with input as {}
}
f(x) = 1 { x == "\n" } else = 2 { not x.y[0] == null }
