;; A ship's IMO number has seven digits, and the last checks the others: multiply the first six by 7, 6, 5, 4, 3 and 2,
;; and the sum ends in the seventh. Crews type it into their transponders by hand, so it is often wrong.
(module
  ;; Throng adds a page to this memory, and puts the string there.
  (memory (export "memory") 0)

  ;; is_imo('9074729') and is_imo('IMO9074729') are true.
  (func (export "is_imo") (param $at i32) (param $length i32) (result i32)
    (local $weight i32) (local $digit i32) (local $sum i32)

    ;; Skip "IMO", whose bytes read as the number 0x4f4d49.
    (if (i32.eq (local.get $length) (i32.const 10))
      (then
        (if (i32.ne (i32.and (i32.load (local.get $at)) (i32.const 0xffffff)) (i32.const 0x4f4d49))
          (then (return (i32.const 0))))
        (local.set $at (i32.add (local.get $at) (i32.const 3)))
        (local.set $length (i32.const 7))))
    (if (i32.ne (local.get $length) (i32.const 7))
      (then (return (i32.const 0))))

    (local.set $weight (i32.const 7))
    (loop $next
      (local.set $digit (i32.sub (i32.load8_u (local.get $at)) (i32.const 48)))
      (if (i32.gt_u (local.get $digit) (i32.const 9))
        (then (return (i32.const 0))))
      (if (i32.gt_u (local.get $weight) (i32.const 1))
        (then
          (local.set $sum (i32.add (local.get $sum) (i32.mul (local.get $digit) (local.get $weight))))
          (local.set $weight (i32.sub (local.get $weight) (i32.const 1)))
          (local.set $at (i32.add (local.get $at) (i32.const 1)))
          (br $next))))

    ;; 0000000 passes the check, but stands for "none".
    (i32.and
      (i32.ne (local.get $sum) (i32.const 0))
      (i32.eq (i32.rem_u (local.get $sum) (i32.const 10)) (local.get $digit)))))
