"""The layer check of `make lint`, on small trees that each break one rule."""

import subprocess

import pytest

from tests.lint import layers

SOUND = {
    "base/text.c": "int text_length(void) { return 0; }",
    "binary/elf/elf_file.c": "int elf_version(int); int elf_file_open(void) { return elf_version(1); }",
    "binary/elf/elf_file.h": "#include <gelf.h>",
    "capture/maps/sampler.h": '#include <bpf/libbpf.h>\n#include "stacks.h"',
    "profile/naming/naming.c": "int elf_file_open(void); int name(void) { return elf_file_open(); }",
    "render/common/table.h": '#include "analysis/report/report.h"',
    "cli/core/messages.c": '#include <stdio.h>\nvoid say(void) { puts("hello"); }',
}


def faults_of(folder, files):
    for name, text in files.items():
        source = folder / name
        source.parent.mkdir(exist_ok=True)
        source.write_text(text + "\n")
        if source.suffix == ".c":
            subprocess.run(["gcc", "-c", source, "-o", source.with_suffix(".o")], check=True)
    return list(layers.check(folder, folder))


def calling(function):
    return f"void {function}(void); void caller(void) {{ {function}(); }}"


def test_a_sound_tree_passes(tmp_path):
    assert faults_of(tmp_path, SOUND) == []


@pytest.mark.parametrize(
    "name, text, fault",
    [
        ("base/up.h", '#include "profile/model/profile.h"', "base may not use profile"),
        ("base/up.h", "# include <profile/model/profile.h>", "base may not use profile"),
        ("base/up.h", '#include "../cli/core/messages.h"', "base may not use .."),
        ("capture/aside.h", '#include "render/common/json.h"', "capture may not use render"),
        ("analysis/back.h", '#include "render/common/table.h"', "analysis may not use render"),
        ("render/kernel.h", '#include "stacks.h"', "render may not use bpf"),
        ("cli/maps.h", "#include <bpf/bpf.h>", "libbpf is for capture alone"),
        ("agent/maps.h", '#include "stacks.skel.h"', "libbpf is for capture alone"),
        ("capture/files.h", "#include <gelf.h>", "libelf is for binary alone"),
        ("profile/lines.h", "#include <elfutils/libdw.h>", "libdw is for binary alone"),
        ("analysis/code.h", "#include <Zydis/Zydis.h>", "Zydis is for binary alone"),
        ("analysis/code.h", "#include <capstone/capstone.h>", "Capstone is for binary alone"),
        ("capture/files.c", calling("gelf_getphdr"), "libelf is for binary alone"),
        ("cli/maps.c", calling("bpf_obj_get"), "libbpf is for capture alone"),
        ("base/up.c", calling("say"), "base may not use cli"),
        ("render/loud.c", calling("perror"), "printing or exiting is for cli alone"),
        ("extras/new.h", "", "has no place among the layers"),
    ],
)
def test_each_breach_is_named(tmp_path, name, text, fault):
    (found,) = faults_of(
        tmp_path, {"cli/core/messages.c": SOUND["cli/core/messages.c"], name: text}
    )
    assert found.startswith(str(tmp_path / name.split("/")[0])) and found.endswith(fault)


def test_a_tree_that_is_not_built_does_not_pass(tmp_path):
    assert faults_of(tmp_path, {"base/text.h": ""}) == [f"{tmp_path}: has no objects; build first"]
