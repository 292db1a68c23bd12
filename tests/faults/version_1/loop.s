        .global _start
        .type _start, %function
_start: mov x19, #3
1:      bl load
        subs x19, x19, #1
        b.ne 1b
        mov x0, #0
        mov x8, #93
        svc #0
        .size _start, . - _start

        .type load, %function
load:   ldr x0, [sp]
        ret
        .size load, . - load
