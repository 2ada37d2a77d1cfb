/*
 * Fails unless the offsets that bpfprof has for Ruby 3.MINOR are those of the header for its MJIT,
 * or those that ruby_offsets.rb has DESCRIBED.
 */
#ifdef MJIT_HEADER_PATH
#include MJIT_HEADER_PATH
#elif defined(DESCRIBED)
#include <ruby.h>
#endif

#include "capture/runtimes/ruby/ruby_offsets.h"

static int faults;

#define EXPECT(ours, theirs) \
	(faults += (ours) != (theirs) && printf("%s should be %zu\n", #ours, (size_t)(theirs)))
#define CHECK(ours, type, member) EXPECT(ours, __builtin_offsetof(type, member))

#ifdef MJIT_HEADER_PATH
static void check_frames(const struct ruby_layout *layout)
{
	CHECK(RUBY_CONTEXT_STACK, rb_execution_context_t, vm_stack);
	CHECK(RUBY_CONTEXT_STACK_WORDS, rb_execution_context_t, vm_stack_size);
	CHECK(RUBY_CONTEXT_FRAME, rb_execution_context_t, cfp);
	CHECK(RUBY_CONTEXT_THREAD, rb_execution_context_t, thread_ptr);
	EXPECT(layout->frame_size, sizeof(rb_control_frame_t));
	CHECK(RUBY_FRAME_PC, rb_control_frame_t, pc);
	CHECK(RUBY_FRAME_ISEQ, rb_control_frame_t, iseq);
	CHECK(RUBY_FRAME_ENVIRONMENT, rb_control_frame_t, ep);
	EXPECT(RUBY_IS_OUTERMOST_SCOPE, VM_ENV_FLAG_LOCAL);
	EXPECT(RUBY_FINISHES_LOOP, VM_FRAME_FLAG_FINISH);
	EXPECT(RUBY_RUNS_C, VM_FRAME_FLAG_CFRAME);
	EXPECT(RUBY_FRAME_TYPE_BITS, VM_FRAME_MAGIC_MASK);
	EXPECT(RUBY_TOP_FRAME, VM_FRAME_MAGIC_TOP);
	EXPECT(RUBY_C_METHOD_FRAME, VM_FRAME_MAGIC_CFUNC);
	EXPECT(RUBY_DUMMY_FRAME, VM_FRAME_MAGIC_DUMMY);
}

static void check_code(const struct ruby_layout *layout)
{
	CHECK(RUBY_ISEQ_BODY, rb_iseq_t, body);
	CHECK(RUBY_BODY_WORDS, struct rb_iseq_constant_body, iseq_size);
	CHECK(RUBY_BODY_CODE, struct rb_iseq_constant_body, iseq_encoded);
	CHECK(RUBY_BODY_PATH, struct rb_iseq_constant_body, location.pathobj);
	CHECK(RUBY_BODY_LABEL, struct rb_iseq_constant_body, location.label);
	CHECK(layout->lines, struct rb_iseq_constant_body, insns_info);
	CHECK(RUBY_LINES_ENTRIES, struct iseq_insn_info, body);
	CHECK(RUBY_LINES_COUNT, struct iseq_insn_info, size);
	CHECK(RUBY_LINES_INDEX, struct iseq_insn_info, succ_index_table);
	EXPECT(RUBY_LINE_ENTRY_BYTES, sizeof(struct iseq_insn_info_entry));
	CHECK(RUBY_METHOD_DEFINITION, rb_callable_method_entry_t, def);
	CHECK(RUBY_METHOD_OWNER, rb_callable_method_entry_t, owner);
	CHECK(RUBY_DEFINITION_ID, rb_method_definition_t, original_id);
	CHECK(RUBY_SVAR_METHOD, struct vm_svar, cref_or_me);
	EXPECT(RUBY_IS_SVAR, imemo_svar << RUBY_FL_USHIFT | RUBY_T_IMEMO);
	EXPECT(RUBY_IS_METHOD, imemo_ment << RUBY_FL_USHIFT | RUBY_T_IMEMO);
	EXPECT(RUBY_IS_ISEQ, imemo_iseq << RUBY_FL_USHIFT | RUBY_T_IMEMO);
}

#if MINOR == 1
static void check_objects(const struct ruby_layout *layout)
{
	CHECK(layout->thread_id, rb_thread_t, thread_id);
	CHECK(RUBY_STRING_LENGTH, struct RString, as.embed.ary);
	EXPECT(RUBY_SHORT_LENGTH_BITS << RUBY_SHORT_LENGTH_SHIFT, RSTRING_EMBED_LEN_MASK);
	CHECK(RUBY_CLASS_EXTENSION, struct RClass, ptr);
	CHECK(RUBY_EXTENSION_VARIABLES, rb_classext_t, iv_tbl);
	CHECK(RUBY_TABLE_BOUND, st_table, entries_bound);
	CHECK(RUBY_TABLE_ENTRIES, st_table, entries);
}
#else
static void check_objects(const struct ruby_layout *layout)
{
	CHECK(layout->native_thread, rb_thread_t, nt);
	CHECK(layout->thread_id, struct rb_native_thread, thread_id);
	CHECK(RUBY_STRING_LENGTH, struct RString, as.embed.len);
	CHECK(RUBY_STRING_TEXT, struct RString, as.embed.ary);
	CHECK(RUBY_CLASS_VALUES - sizeof(struct RClass), rb_classext_t, iv_ptr);
	CHECK(RUBY_THREAD_VM, rb_thread_t, vm);
	CHECK(layout->shapes, rb_vm_t, shape_list);
	CHECK(RUBY_SHAPE_ID, rb_shape_t, edge_name);
	CHECK(RUBY_SHAPE_VALUE_COUNT, rb_shape_t, next_iv_index);
	CHECK(RUBY_SHAPE_PARENT, rb_shape_t, parent_id);
	EXPECT(RUBY_SHAPE_BYTES, sizeof(rb_shape_t));
}
#endif
#endif

#ifdef MINOR
int main(void)
{
	const struct ruby_layout *layout = &ruby_layouts[MINOR];

#ifdef MJIT_HEADER_PATH
	check_frames(layout);
	check_code(layout);
	check_objects(layout);
	CHECK(RUBY_STRING_LENGTH, struct RString, as.heap.len);
	CHECK(RUBY_STRING_TEXT, struct RString, as.heap.ptr);
	CHECK(RUBY_ARRAY_EMBEDDED, struct RArray, as.ary);
	EXPECT(layout->attached_id, id__attached__);
	EXPECT(layout->last_operator_id, tLAST_OP_ID);
#else
	DESCRIBED;
#endif
	CHECK(RUBY_ARRAY_ITEMS, struct RArray, as.heap.ptr);
	EXPECT(RUBY_STRING_IS_APART, RSTRING_NOEMBED);
	EXPECT(RUBY_ARRAY_IS_EMBEDDED, RARRAY_EMBED_FLAG);
	EXPECT(layout->singleton_flag, RUBY_FL_SINGLETON);
	return faults;
}
#endif
