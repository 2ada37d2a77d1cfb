#compdef bpfprof
# zsh completion for bpfprof. Its lists are made from --help when bpfprof is installed.

_bpfprof_value() {
	local -a events
	case $1 in
	file) _files ;;
	dir) _files -/ ;;
	user) _users ;;
	pid) _sequence _pids ;;
	event)
		events=(${${${(f)"$($program list 2>/dev/null)"}[2,-1]}%% *})
		_sequence compadd - $events
		;;
	*'|'*) compadd - ${(s:|:)1} ;;
	*) _message value ;;
	esac
}

_bpfprof() {
	local program=${~words[1]} command=record dashes=${words[(i)--]}
	local -a flags
	local -a summaries=(
		# @COMMANDS@
	)
	local -a readers=(
		# @READERS@
	)

	if ((dashes < CURRENT)); then
		shift $dashes words
		((CURRENT -= dashes))
		_normal
		return
	fi
	if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
		_describe command summaries
		return
	fi
	if ((CURRENT > 2 && ${summaries[(I)${(b)words[2]}:*]})); then
		command=$words[2]
		shift words
		((CURRENT--))
	fi

	case $command in
	# @FLAGS@
	esac
	((${readers[(Ie)$command]})) && flags+=('*:file:_files') || flags+=('*:operand:{false}')
	_arguments -s : $flags
}

_bpfprof "$@"
