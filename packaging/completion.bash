# bash completion for bpfprof. Its lists are made from --help when bpfprof is installed.
# shellcheck shell=bash

# Sets `flags` to those of a command, as NAME or NAME=KIND.
_bpfprof_flags() {
	case $1 in
	# @FLAGS@
	esac
}

_bpfprof_offer() {
	mapfile -t COMPREPLY < <(compgen "$@")
}

_bpfprof_value() {
	local last=${cur##*,}
	local before=${cur%"$last"}
	case $1 in
	file) _filedir ;;
	dir) _filedir -d ;;
	user) _bpfprof_offer -u -- "$cur" ;;
	pid) _bpfprof_offer -P "$before" -W "$(cd /proc && echo [0-9]*)" -- "$last" ;;
	event) _bpfprof_offer -P "$before" -W "$("${words[0]}" list 2>/dev/null | awk 'NR > 1 { print $1 }')" -- "$last" ;;
	*'|'*) _bpfprof_offer -W "${1//|/ }" -- "$cur" ;;
	esac
}

_bpfprof() {
	local cur prev words cword split flags flag i command=record
	local commands=(
		# @COMMANDS@
	)
	local readers=(
		# @READERS@
	)
	_init_completion -s || return

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done
	((cword > 1)) && [[ " ${commands[*]} " == *" ${words[1]} "* ]] && command=${words[1]}
	_bpfprof_flags "$command"

	for flag in "${flags[@]}"; do
		if [[ $flag == "$prev="* ]]; then
			_bpfprof_value "${flag#*=}"
			return
		fi
	done
	if [[ $split == true ]]; then
		return
	elif [[ $cur == -* ]]; then
		_bpfprof_offer -W "${flags[*]%%=*}" -- "$cur"
	elif ((cword == 1)); then
		_bpfprof_offer -W "${commands[*]}" -- "$cur"
	elif [[ " ${readers[*]} " == *" $command "* ]]; then
		_filedir
	fi
}

complete -F _bpfprof bpfprof
