# Fills in bpfprof.1.in, the second file, from the records of `interface`, the first.
BEGIN { FS = "\t" }

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	gsub(/`/, "\\(ga", text)
	gsub(/\^/, "\\(ha", text)
	return "\\&" text
}

# Several commands share a group of flags. Only the first spells it out.
function end_group() {
	if (title != "" && (flags in owner))
		body = body ".PP\n" roff(title) " as for\n.BR " owner[flags] " .\n"
	else if (title != "")
		body = body ".PP\n" roff(title) "\n" flags
	else
		body = body flags
	if (!(flags in owner))
		owner[flags] = command
	title = flags = ""
}

function end_command() {
	end_group()
	if (examples != "")
		body = body ".PP\nFor example:\n.IP\n.EX\n" examples ".EE\n"
	examples = ""
}

NR == FNR && $1 == "command" {
	end_command()
	command = $2
	summaries = summaries ".TP 12\n.B " command "\n" roff($3) "\n"
	body = body ".SS " command "\n"
}
NR == FNR && $1 == "usage" { body = body "\\fB" roff($2) "\\fR\n.br\n" }
NR == FNR && $1 == "about" { sub(/\.br\n$/, "", body); body = body ".PP\n" roff($2) "\n" }
NR == FNR && $1 == "group" { end_group(); title = $2 }
NR == FNR && $1 == "example" { examples = examples roff($2) "\n" }
NR == FNR && $1 == "flag" && $3 !~ /^--(help|usage|version)$/ {
	flags = flags ".TP\n\\fB" roff($2 ($2 != "" && $3 != "" ? ", " : "") $3) "\\fR"
	flags = flags ($4 != "" ? " \\fI" roff($4) "\\fR" : "") "\n" roff($5) "\n"
}
NR == FNR { next }

$0 == "@SUMMARIES@" { printf "%s", summaries; next }
$0 == "@COMMANDS@" { end_command(); printf "%s", body; next }
{ sub(/@VERSION@/, version); sub(/@DATE@/, date); print }
