# Runs one of the user's programs, and leaves all about the call in a numbered folder.
#
# The lines before these set skilltest_program, _name, _root and _calls, and define
# skilltest_is_left_out. `command -p` finds the system's tools, even where the case fakes them.

# A call that the program makes itself is repeated along with the outer one.
[ -z "$skilltest_call" ] || exec "$skilltest_program" "$@"

skilltest_number=1
until command -p mkdir "$skilltest_calls/$skilltest_number" 2>/dev/null; do
    [ -d "$skilltest_calls/$skilltest_number" ] || exec "$skilltest_program" "$@"
    skilltest_number=$((skilltest_number + 1))
done
export skilltest_call="$skilltest_calls/$skilltest_number"

copy_files() {
    command -p mkdir "$skilltest_call/$1"
    for skilltest_entry in "$skilltest_root"/* "$skilltest_root"/.[!.]*; do
        skilltest_is_left_out "$skilltest_entry" || command -p cp -RP "$skilltest_entry" "$skilltest_call/$1"
    done
} 2>/dev/null

# It goes on to the end even if the reader, such as `head`, does not.
copy_stream() (
    trap '' PIPE
    command -p tee "$skilltest_call/$1"
) 2>/dev/null

printf '%s\000' "$PWD" "$skilltest_name" "$@" >"$skilltest_call/command"
command -p env >"$skilltest_call/variables"
copy_files before

# Reading a pipe empties it. So it is left alone if the caller has it too, as in a `while read` loop.
# Only Linux can tell that, and only there does opening a file again leave its position as it is.
skilltest_feeder=
if [ -d "/proc/$PPID/fd" ] && [ -f /dev/stdin ]; then
    command -p cat /dev/stdin >"$skilltest_call/stdin" 2>/dev/null
elif [ -d "/proc/$PPID/fd" ] && [ -p /dev/stdin ] && ! [ /dev/stdin -ef "/proc/$PPID/fd/0" ]; then
    command -p mkfifo "$skilltest_call/pipe"
    skilltest_tee=$(command -pv tee)
    exec 3<&0
    "$skilltest_tee" "$skilltest_call/stdin" <&3 >"$skilltest_call/pipe" 2>/dev/null &
    skilltest_feeder=$!
    exec <"$skilltest_call/pipe" 3<&-
fi

{
    { "$skilltest_program" "$@" 4>&-; echo $? >"$skilltest_call/status"; } 2>&1 >&4 | copy_stream stderr >&3
} 3>&2 4>&1 | copy_stream stdout

[ -z "$skilltest_feeder" ] || kill "$skilltest_feeder" 2>/dev/null
copy_files after
read -r skilltest_status <"$skilltest_call/status"
exit "$skilltest_status"
