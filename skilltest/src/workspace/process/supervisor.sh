# Runs a command, and ends everything that it started once it exits or the lifeline is cut.
#
# Usage: sh -c SCRIPT NAME STDIN SCRATCH COMMAND...
#
# STDIN is a file, or empty if our stdout is a socket that the command reads from too.
#
# Our stdin is the lifeline: a pipe that only the test process can write to. A line on it means
# "stop". Its end means that the test process is dead, however that came about, and that we have
# to remove its scratch folder too. Variables are prefixed so as not to overwrite the command's.

skilltest_stdin=$1 skilltest_scratch=$2
shift 2

# Ends every descendant of $1. Each is frozen first, so that it cannot start another meanwhile.
end_children() {
    skilltest_children=
    if [ -r "/proc/$$/task/$$/children" ]; then
        for skilltest_list in "/proc/$1"/task/*/children; do
            skilltest_some=
            read -r skilltest_some <"$skilltest_list"
            skilltest_children="$skilltest_children $skilltest_some"
        done
    else
        skilltest_children=$(pgrep -P "$1")
    fi
    for skilltest_child in $skilltest_children; do
        end_tree "$skilltest_child"
    done
}

end_tree() {
    kill -STOP "$1" && end_children "$1" && kill -KILL "$1"
    return 0
}

exec 3<&0
if [ -n "$skilltest_stdin" ]; then
    "$@" <"$skilltest_stdin" 3<&- &
else
    "$@" <&1 3<&- &
fi
skilltest_command=$!
exec 2>/dev/null

# The command's PATH begins with the case's fake commands, which must not stand in for our own `pgrep`,
# `sleep` and `rm`. The last folder is where NixOS has them.
PATH=/usr/bin:/bin:/run/current-system/sw/bin

# SIGTERM comes first because it lets an agent end its own tools.
{
    read -r _ <&3 || true >"$skilltest_scratch/abandoned"
    kill -TERM "$skilltest_command"
    sleep 2
    end_tree "$skilltest_command"
} >/dev/null &

wait "$skilltest_command"
skilltest_status=$?

# On Linux we have adopted the command's orphans, even those that left for a session of their own.
# Twice, for those whose parent exited during the first pass.
end_children $$
end_children $$

if [ -e "$skilltest_scratch/abandoned" ]; then
    rm -rf -- "$skilltest_scratch"
    kill -KILL 0
fi
exit "$skilltest_status"
