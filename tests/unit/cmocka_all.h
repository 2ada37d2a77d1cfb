/* cmocka, after the headers that it expects. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cursor.h"

/* A cursor over the listed bytes. */
#define LISTED(...) \
	cursor_over((const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

/* A cursor over a string literal, less its NUL. */
#define LITERAL(text) cursor_over(text, sizeof(text) - 1)

/* Declares a test, for cmocka_unit_test(). */
#define TEST(name) static void name(void **unused __attribute__((unused)))
