/* The made-up machines of tests/data/pmus, which has a path and its text on each line. */
#pragma once

/* Writes the machine's sysfs tree as `folder`/`machine`. */
void made_machine_write(const char *folder, const char *machine);
