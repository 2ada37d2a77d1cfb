/*
 * Frames that are hard to work out from their instructions. They are never run. Their CFI is the
 * answer that the flow analysis, which is not shown it, must reach.
 */
.macro exported name
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
.endm

.macro make_frame size
	stp x29, x30, [sp, -\size]!
	.cfi_def_cfa_offset \size
	.cfi_offset x29, -\size
	.cfi_offset x30, 8 - \size
.endm

.macro leave_frame size
	ldp x29, x30, [sp], \size
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
.endm

	.text
leaf:
	.cfi_startproc
	ret
	.cfi_endproc

exported keeps_return_address_in_scratch_register
	mov x15, x30
	.cfi_register x30, x15
	bl leaf
	bl leaf
	ret x15
	.cfi_endproc

exported realigns_and_keeps_cfa_in_scratch_register
	mov x7, sp
	.cfi_def_cfa_register x7
	sub x6, sp, 256
	and sp, x6, -64
	str q0, [sp]
	mov sp, x7
	.cfi_def_cfa_register sp
	ret
	.cfi_endproc

exported has_frame_of_computed_size
	mov x12, 0x1230
	movk x12, 2, lsl 16
	sub sp, sp, x12
	.cfi_def_cfa_offset 0x21230
	str xzr, [sp]
	add sp, sp, x12
	.cfi_def_cfa_offset 0
	ret
	.cfi_endproc

/* The next function has no symbol and no caller. */
exported ends_with_call_that_never_returns
	make_frame 48
	blr x0
	.cfi_endproc
	.cfi_startproc
	make_frame 16
	blr x1
	leave_frame 16
	ret
	.cfi_endproc

exported has_jump_table_and_tail_call
	make_frame 32
	br x0
	bl leaf
	b 1f
	mov x0, 1
1:	leave_frame 32
	b only_tail_called
	.cfi_endproc

only_tail_called:
	.cfi_startproc
	str x19, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x19, -16
	mov x19, x0
	ldr x19, [sp], 16
	.cfi_def_cfa_offset 0
	.cfi_restore x19
	ret
	.cfi_endproc

#ifdef WITH_HIDDEN_FRAME_POINTER
exported keeps_frame_pointer_in_vector
	fmov d0, x29
	mov x29, x0
	.cfi_register x29, d0
	fmov x29, d0
	.cfi_restore x29
	ret
	.cfi_endproc
#endif

#ifdef WITH_FALSE_CFI
exported has_false_cfi
	sub sp, sp, 32
	.cfi_def_cfa_offset 16
	mov x0, 0
	add sp, sp, 32
	.cfi_def_cfa_offset 0
	ret
	.cfi_endproc
#endif

	.section .note.GNU-stack, "", %progbits
