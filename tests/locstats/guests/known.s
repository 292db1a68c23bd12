# An x86-64 program with DWARF 4 written by hand, so that every figure can be worked out.
#
# `work` is 100 bytes long. Bytes 20 to 29 are a loop of 8 instructions, and each other byte is one instruction.
# It is called twice, and the loop runs 3 + 5 times.
#
#   variable           scope    has a location at
#   count (parameter)  0-100    0-20; 20-60 by the entry value of rdi, which both calls describe
#   flags (parameter)  0-100    0-5; 5-100 by that of rsi, which one call describes
#   spare (parameter)  0-100    0-10 by that of rdx, which no call describes
#   hot                0-100    20-30
#   cold               0-100    0-20 and 30-120
#   answer             0-100    everywhere: it is a constant
#   <gone>             0-100    nowhere
#   item (parameter)   30-50    30-35, in the inlined `helper`
#   dropped            30-50    nowhere: the copy of `helper` does not mention it
#   dead               50 bytes of a function that the linker discarded; nowhere

        .file 1 "work.c"
        .text
        .globl _start
        .type work, @function
work:
        .loc 1 10
        .fill 20, 1, 0x90
1:      .fill 6, 1, 0x90
        dec %edi
        jnz 1b
        .fill 69, 1, 0x90
        ret
        .size work, . - work

        .type _start, @function
_start:
        mov $3, %edi
        call work
        mov $5, %edi
        call work
        mov $60, %eax
        xor %edi, %edi
        syscall
.Lend:
        .size _start, . - _start

        .set RDI, 0x55
        .set RSI, 0x54
        .set RDX, 0x51
        .set LITERAL_3, 0x33

        # An abbreviation: its number, tag, whether it has children, and pairs of attribute and form.
        .macro shape label, number, tag, children, pairs:vararg
        .set \label, \number
        .uleb128 \number, \tag, \children, \pairs, 0, 0
        .endm
        # name (string), decl_file and decl_line (data1)
        .macro named_shape label, number, tag, children, pairs:vararg
        shape \label, \number, \tag, \children, \pairs, 0x03, 0x08, 0x3a, 0x0b, 0x3b, 0x0b
        .endm

        .section .debug_abbrev
        shape UNIT, 1, 0x11, 1, 0x03, 0x08, 0x10, 0x17, 0x11, 0x01      # name, stmt_list, low_pc
        named_shape FUNCTION, 2, 0x2e, 1, 0x11, 0x01, 0x12, 0x07        # low_pc, high_pc
        named_shape ABSTRACT, 3, 0x2e, 1, 0x20, 0x0b                    # inline
        named_shape PARAMETER, 4, 0x05, 0, 0x02, 0x17                   # location
        named_shape VARIABLE, 5, 0x34, 0, 0x02, 0x17                    # location
        named_shape CONSTANT, 6, 0x34, 0, 0x1c, 0x0b                    # const_value
        named_shape BARE_PARAMETER, 7, 0x05, 0, 0x39, 0x0b              # decl_column
        named_shape BARE_VARIABLE, 8, 0x34, 0, 0x39, 0x0b               # decl_column
        shape INLINED, 9, 0x1d, 1, 0x31, 0x13, 0x11, 0x01, 0x12, 0x07   # abstract_origin, low_pc, high_pc
        shape COPIED_PARAMETER, 10, 0x05, 0, 0x31, 0x13, 0x02, 0x17     # abstract_origin, location
        shape CALL, 11, 0x4109, 1, 0x31, 0x13                           # abstract_origin
        shape ARGUMENT, 12, 0x410a, 0, 0x02, 0x18, 0x2111, 0x18         # location, GNU_call_site_value
        .byte 0

        .macro entry kind, size, value, name, line
        .byte \kind
        \size \value
        .asciz "\name"
        .byte 1, \line
        .endm
        .macro function address, length, name, line
        .byte FUNCTION
        .quad \address, \length
        .asciz "\name"
        .byte 1, \line
        .endm

        .section .debug_info
.Lunit: .long .Lunit_end - .Lunit - 4
        .short 4
        .long 0
        .byte 8, UNIT
        .asciz "work.c"
        .long 0
        .quad 0
.Lhelper:
        entry ABSTRACT, .byte, 1, "helper", 1
.Litem: entry BARE_PARAMETER, .byte, 1, "item", 1
        entry BARE_VARIABLE, .byte, 1, "dropped", 2
        .byte 0
.Lwork: function work, 100, "work", 10
        entry PARAMETER, .long, .Lcount, "count", 10
        entry PARAMETER, .long, .Lflags, "flags", 10
        entry PARAMETER, .long, .Lspare, "spare", 10
        entry VARIABLE, .long, .Lhot, "hot", 11
        entry VARIABLE, .long, .Lcold, "cold", 12
        entry CONSTANT, .byte, 42, "answer", 13
        entry BARE_VARIABLE, .byte, 1, "<gone>", 14
        .byte INLINED
        .long .Lhelper - .Lunit
        .quad work + 30, 20
        .byte COPIED_PARAMETER
        .long .Litem - .Lunit, .Litem_copy
        .byte 0, 0
        function _start, .Lend-_start, "_start", 20
        .byte CALL
        .long .Lwork - .Lunit
        .byte ARGUMENT, 1, RDI, 1, LITERAL_3
        .byte ARGUMENT, 1, RSI, 1, LITERAL_3
        .byte 0, CALL
        .long .Lwork - .Lunit
        .byte ARGUMENT, 1, RDI, 1, LITERAL_3 + 2
        .byte 0, 0
        function 0, 50, "discarded", 30
        entry BARE_VARIABLE, .byte, 1, "dead", 31
        .byte 0, 0
.Lunit_end:

        .macro held from, to, register
        .quad work + \from, work + \to
        .short 1
        .byte \register
        .endm
        # DW_OP_GNU_entry_value and DW_OP_stack_value
        .macro passed from, to, register
        .quad work + \from, work + \to
        .short 4
        .byte 0xf3, 1, \register, 0x9f
        .endm

        .section .debug_loc
.Lcount:
        held 0, 20, RDI
        passed 20, 60, RDI
        .quad 0, 0
.Lflags:
        held 0, 5, RSI
        passed 5, 100, RSI
        .quad 0, 0
.Lspare:
        passed 0, 10, RDX
        .quad 0, 0
.Lhot:  held 20, 30, RDI
        .quad 0, 0
.Lcold: held 0, 20, RSI
        held 30, 120, RSI
        .quad 0, 0
.Litem_copy:
        held 30, 35, RDX
        .quad 0, 0
