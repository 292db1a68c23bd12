ENTRY(reset)

SECTIONS {
    .vectors 0 : { KEEP(*(.vectors)) }
    .text 0x20000000 : { *(.text*) }
    .bss ALIGN(4) + GAP : { *(.bss*) }
    stack_top = 0x20010000;
}
