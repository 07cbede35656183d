# Runs a command, and ends everything that it started once it exits or the lifeline is cut.
#
# Usage: sh -c SCRIPT NAME STDIN SCRATCH LEFTOVERS COMMAND...
#
# STDIN is the path of the command's input. Unless LEFTOVERS is empty, a file of that name is made in
# SCRATCH if the command leaves a process running.
#
# Our stdin is the lifeline: a pipe that only the test process can write to. A line on it means
# "stop". Its end means that the test process is dead, however that came about, and that we have
# to remove its scratch folder too. Variables are prefixed so as not to overwrite the command's.

skilltest_stdin=$1 skilltest_scratch=$2 skilltest_leftovers=$3
shift 3

find_children() {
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
}

# Ends every descendant of $1. Each is frozen first, so that it cannot start another meanwhile.
end_children() {
    find_children "$1"
    for skilltest_child in $skilltest_children; do
        end_tree "$skilltest_child"
    done
}

has_leftovers() {
    find_children $$
    for skilltest_child in $skilltest_children; do
        [ "$skilltest_child" = "$skilltest_watcher" ] || return 0
    done
    return 1
}

end_tree() {
    kill -STOP "$1" && end_children "$1" && kill -KILL "$1"
    return 0
}

exec 3<&0
"$@" <"$skilltest_stdin" 3<&- &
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
skilltest_watcher=$!

wait "$skilltest_command"
skilltest_status=$?

# A child that is only finishing, as git's housekeeping may be, gets a second.
if [ -n "$skilltest_leftovers" ] && has_leftovers && sleep 1 && has_leftovers; then
    true >"$skilltest_scratch/$skilltest_leftovers"
fi

# On Linux we have adopted the command's orphans, even those that left for a session of their own.
# Twice, for those whose parent exited during the first pass.
end_children $$
end_children $$

if [ -e "$skilltest_scratch/abandoned" ]; then
    rm -rf -- "$skilltest_scratch"
    kill -KILL 0
fi
exit "$skilltest_status"
