/* Fails unless the offsets that bpfprof has for a version of CPython are those of its headers. */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "capture/runtimes/python/python_offsets.h"

static int faults;

#define EXPECT(ours, theirs) \
	(faults += (ours) != (theirs) && printf("%s is %zu\n", #theirs, (size_t)(theirs)))
#define CHECK(field, type, member) EXPECT(layout->field, offsetof(type, member))

#if PY_MINOR_VERSION < PYTHON_FIRST_DESCRIBED
static void check_frames(const struct python_layout *layout)
{
#if PY_MINOR_VERSION < 11
	CHECK(threads, PyInterpreterState, tstate_head);
	CHECK(frame, PyThreadState, frame);
	CHECK(previous, PyFrameObject, f_back);
	CHECK(code, PyFrameObject, f_code);
	CHECK(instruction, PyFrameObject, f_lasti);
	CHECK(name, PyCodeObject, co_name);
#else
	CHECK(threads, PyInterpreterState, threads.head);
	CHECK(frame, PyThreadState, cframe);
	CHECK(cframe_frame, _PyCFrame, current_frame);
	CHECK(previous, _PyInterpreterFrame, previous);
	CHECK(code, _PyInterpreterFrame, f_code);
	CHECK(instruction, _PyInterpreterFrame, prev_instr);
	CHECK(name, PyCodeObject, co_qualname);
	CHECK(bytecode, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11
	CHECK(entry_mark, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION == 12
	CHECK(entry_mark, _PyInterpreterFrame, owner);
	CHECK(code_version, PyCodeObject, co_version);
#endif
}

static void check(void)
{
	const struct python_layout *layout = &python_layouts[PY_MINOR_VERSION];

	check_frames(layout);
#if PY_MINOR_VERSION == 9
	CHECK(lines, PyCodeObject, co_lnotab);
#else
	CHECK(lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION < 12
	CHECK(gil, _PyRuntimeState, ceval.gil);
#else
	CHECK(gil, PyInterpreterState, _gil);
#endif
	CHECK(interpreters, _PyRuntimeState, interpreters.head);
	CHECK(next_interpreter, PyInterpreterState, next);
	CHECK(next_thread, PyThreadState, next);
	CHECK(thread_id, PyThreadState, thread_id);
	CHECK(path, PyCodeObject, co_filename);
	CHECK(first_line, PyCodeObject, co_firstlineno);
	CHECK(type, PyObject, ob_type);
	CHECK(type_name, PyTypeObject, tp_name);
	CHECK(length, PyASCIIObject, length);
	CHECK(string_state, PyASCIIObject, state);
	CHECK(bytes_data, PyBytesObject, ob_sval);
	EXPECT(layout->ascii_text, sizeof(PyASCIIObject));
}
#else
static void check(void)
{
	const struct python_layout *layout = &python_descriptions[PY_MINOR_VERSION];

	CHECK(interpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
	CHECK(next_interpreter, _Py_DebugOffsets, interpreter_state.next);
	CHECK(threads, _Py_DebugOffsets, interpreter_state.threads_head);
	CHECK(gil, _Py_DebugOffsets, interpreter_state.gil_runtime_state);
	CHECK(next_thread, _Py_DebugOffsets, thread_state.next);
	CHECK(thread_id, _Py_DebugOffsets, thread_state.thread_id);
	CHECK(frame, _Py_DebugOffsets, thread_state.current_frame);
	CHECK(previous, _Py_DebugOffsets, interpreter_frame.previous);
	CHECK(code, _Py_DebugOffsets, interpreter_frame.executable);
	CHECK(instruction, _Py_DebugOffsets, interpreter_frame.instr_ptr);
	CHECK(entry_mark, _Py_DebugOffsets, interpreter_frame.owner);
	CHECK(name, _Py_DebugOffsets, code_object.qualname);
	CHECK(path, _Py_DebugOffsets, code_object.filename);
	CHECK(lines, _Py_DebugOffsets, code_object.linetable);
	CHECK(first_line, _Py_DebugOffsets, code_object.firstlineno);
	CHECK(bytecode, _Py_DebugOffsets, code_object.co_code_adaptive);
	CHECK(type, _Py_DebugOffsets, pyobject.ob_type);
	CHECK(type_name, _Py_DebugOffsets, type_object.tp_name);
	CHECK(length, _Py_DebugOffsets, unicode_object.length);
	CHECK(string_state, _Py_DebugOffsets, unicode_object.state);
	CHECK(ascii_text, _Py_DebugOffsets, unicode_object.asciiobject_size);
	CHECK(bytes_data, _Py_DebugOffsets, bytes_object.ob_sval);
#if PY_MINOR_VERSION >= 14
	CHECK(bytecode_index, _Py_DebugOffsets, interpreter_frame.tlbc_index);
	CHECK(bytecode_copies, _Py_DebugOffsets, code_object.co_tlbc);
#endif
	EXPECT(offsetof(PyCodeObject, co_firstlineno) + PYTHON_VERSION_AFTER_FIRST_LINE,
	       offsetof(PyCodeObject, co_version));
}
#endif

int main(void)
{
	check();
	return faults;
}
#endif
