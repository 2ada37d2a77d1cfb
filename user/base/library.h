/* For libraries that few runs need, and that are therefore opened with dlopen(). */
#pragma once

#include <dlfcn.h>

/* The library's function, with the type that its header gives it. */
#define LIBRARY_FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, #name))
