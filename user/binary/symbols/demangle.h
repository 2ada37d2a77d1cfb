/* From a linker symbol to the name that a programmer wrote. */
#pragma once

/*
 * Undoes C++, Rust and D mangling, and drops the parameter list, Rust's hash, the symbol version
 * and the suffixes of a compiler's clones (.isra.0, .cold). "@plt" stays. The caller frees the
 * result. libiberty is not safe on hostile input: see symbolizer.h.
 */
char *demangle(const char *symbol);

/* The same with the parameter list, and a template's return type. */
char *demangle_with_parameters(const char *symbol);
