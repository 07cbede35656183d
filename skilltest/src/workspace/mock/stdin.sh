# Reads what was piped or redirected into this call. An input that the caller has too is left alone, as in
# a `while read` loop; only Linux can tell that, so elsewhere an argument `-` has to ask for it.
case " $* " in *" - "* | *"=- "* | *" @- "*) skilltest_is_fed=yes ;; *) skilltest_is_fed= ;; esac
if [ -d "/proc/$PPID/fd" ]; then
    [ /dev/stdin -ef "/proc/$PPID/fd/0" ] || skilltest_is_fed=yes
fi
if [ -n "$skilltest_is_fed" ] && { [ -p /dev/stdin ] || [ -f /dev/stdin ]; }; then
    # Whoever holds the other end may never close it.
    skilltest_input=$(
        exec 3<&0 2>/dev/null
        "$(command -pv cat)" <&3 &
        skilltest_reader=$!
        { command -p sleep 3 && kill "$skilltest_reader"; } >/dev/null 3<&- &
        wait "$skilltest_reader"
        kill $!
    )
fi
