/* Code that never runs, with a row for each byte: it makes a program's unwind table 14 MB. */
#define PAIRS 1750000

	.text
rows:	.fill 2 * PAIRS, 1, 0x90

	.section .debug_frame, ""
common:	.long 1f - 0f
0:	.long -1
	.byte 1, 0, 1, 0x78, 16 /* version, no augmentation, alignments, return address */
	.byte 0x0c, 7, 8, 0x90, 1 /* as on entry to a function */
	.balign 8, 0
1:	.long 3f - 2f
2:	.long common
	.quad rows, 2 * PAIRS
	.rept PAIRS
	.quad 0x00080e4100100e41 /* twice: advance a byte, and set the CFA's offset */
	.endr
3:
	.section .note.GNU-stack, ""
