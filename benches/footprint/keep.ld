/* There is no start-up code, so this one static is the root of all that the linker keeps. */
SECTIONS { .roots : { KEEP(*(.rodata.*ENTRY*)) } }
