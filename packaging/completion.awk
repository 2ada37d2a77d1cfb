# Fills in the completion for `shell`, the second file, from the records of `interface`, the first.
BEGIN { FS = "\t" }

function quoted(text) {
	gsub(/'/, "'\"'\"'", text)
	return "'" text "'"
}

# What to offer as a flag's value: a kind that both completions know, or choices such as a|b.
function kind_of(long, value) {
	if (value ~ /\|/)
		return value
	if (value == "FILE" || value == "DIR")
		return tolower(value)
	if (long == "--counters")
		return "event"
	return long ~ /^--(event|pid|user)$/ ? substr(long, 3) : "other"
}

function bash_word(name, kind) {
	return quoted(name (kind == "" ? "" : "=" kind))
}

# A specification for _arguments. Any flag may be given again.
function zsh_word(name, kind, value, text) {
	gsub(/\[/, "\\[", text)
	gsub(/\]/, "\\]", text)
	gsub(/:/, "\\:", value)
	if (kind == "")
		return quoted("*" name "[" text "]")
	return quoted("*" name (name ~ /^--/ ? "=" : "+") "[" text "]:" value ":{_bpfprof_value \"" kind "\"}")
}

function add_flag(name, kind, value, text) {
	if (name != "")
		cases = cases "\t\t" (shell == "zsh" ? zsh_word(name, kind, value, text) : bash_word(name, kind)) "\n"
}

NR == FNR && $1 == "command" {
	commands = commands "\t\t" quoted($2 (shell == "zsh" ? ":" $3 : "")) "\n"
	cases = cases (cases == "" ? "" : "\t) ;;\n") "\t" $2 ") flags=(\n"
	command = $2
}
NR == FNR && $1 == "usage" && $2 ~ /\] (FILE|BEFORE|BINARY)/ { readers = readers "\t\t" command "\n" }
NR == FNR && $1 == "flag" {
	kind = $4 == "" ? "" : kind_of($3, $4)
	add_flag($2, kind, $4, $5)
	add_flag($3, kind, $4, $5)
}
NR == FNR { next }

/# @COMMANDS@$/ { printf "%s", commands; next }
/# @READERS@$/ { printf "%s", readers; next }
/# @FLAGS@$/ { print cases "\t) ;;"; next }
{ print }
