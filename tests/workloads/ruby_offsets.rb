# Prints, as checks for ruby_offsets.c, the offsets that this build of Ruby was compiled with.
C = RubyVM::RJIT::C
CONTEXT, FRAME, BODY = C.rb_execution_context_struct, C.rb_control_frame_t, C.rb_iseq_constant_body
METHOD = C.rb_callable_method_entry_struct

{
  RUBY_CONTEXT_STACK: CONTEXT.offsetof(:vm_stack),
  RUBY_CONTEXT_STACK_WORDS: CONTEXT.offsetof(:vm_stack_size),
  RUBY_CONTEXT_FRAME: CONTEXT.offsetof(:cfp),
  RUBY_CONTEXT_THREAD: CONTEXT.offsetof(:thread_ptr),
  "layout->native_thread": C.rb_thread_struct.offsetof(:nt),
  "layout->frame_size": FRAME.size,
  RUBY_FRAME_PC: FRAME.offsetof(:pc),
  RUBY_FRAME_ISEQ: FRAME.offsetof(:iseq),
  RUBY_FRAME_ENVIRONMENT: FRAME.offsetof(:ep),
  RUBY_ENVIRONMENT_METHOD: C::VM_ENV_DATA_INDEX_ME_CREF * 8,
  RUBY_ENVIRONMENT_OUTER: C::VM_ENV_DATA_INDEX_SPECVAL * 8,
  RUBY_IS_OUTERMOST_SCOPE: C::VM_ENV_FLAG_LOCAL,
  RUBY_RUNS_C: C::VM_FRAME_FLAG_CFRAME,
  RUBY_C_METHOD_FRAME: C::VM_FRAME_MAGIC_CFUNC,
  RUBY_ISEQ_BODY: C.rb_iseq_struct.offsetof(:body),
  RUBY_BODY_WORDS: BODY.offsetof(:iseq_size),
  RUBY_BODY_CODE: BODY.offsetof(:iseq_encoded),
  RUBY_BODY_PATH: BODY.offsetof(:location) + C.rb_iseq_location_t.offsetof(:pathobj),
  RUBY_BODY_LABEL: BODY.offsetof(:location) + C.rb_iseq_location_t.offsetof(:label),
  "layout->lines": BODY.offsetof(:insns_info),
  RUBY_METHOD_DEFINITION: METHOD.offsetof(:def),
  RUBY_METHOD_OWNER: METHOD.offsetof(:owner),
  RUBY_DEFINITION_ID: C.rb_method_definition_struct.offsetof(:original_id),
  RUBY_STRING_LENGTH: C.RString.offsetof(:len),
  RUBY_STRING_TEXT: C.RString.offsetof(:as),
  RUBY_ARRAY_EMBEDDED: C.RArray.offsetof(:as),
}.each { |ours, theirs| print "EXPECT(#{ours}, #{theirs});" }
