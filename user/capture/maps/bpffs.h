/* Our folder in a bpffs. We mount one if need be, and unmount it when our last pin goes. */
#pragma once

#include "base/error.h"

/* Sets `*fd` to -1 if there is no such folder and `creates` is false. */
struct error *bpffs_open_folder(const char *root, bool creates, int *fd);

/* Removes the folder if it is empty. No descriptor of ours may be open in it. */
void bpffs_tidy(const char *root);
