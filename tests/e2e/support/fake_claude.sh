#!/bin/sh
# Stands in for Claude Code. A test appends its own lines, which use these functions to print events.

[ "$1" = --version ] && echo "0.0.0 (Claude Code)" && exit
prompt=$(cat)
outside=$(dirname "$(dirname "$0")")
{ printf '%s\n' "$prompt" | head -n 1 >>"$outside/calls"; } 2>/dev/null
n=0

json() { awk 'BEGIN { printf "\"" } { gsub(/\\/, "&&"); gsub(/"/, "\\\""); gsub(/\t/, " "); printf "%s%s", (NR > 1 ? "\\n" : ""), $0 } END { printf "\"" }'; }

init() {
    skills=$(ls .claude/skills 2>/dev/null | sed 's/.*/"&"/' | paste -sd, -)
    echo '{"type":"system","subtype":"init","model":"claude-opus-5-6","claude_code_version":"0.0.0","skills":['"$skills"']}'
}

block() {
    n=$((n + 1))
    printf '{"type":"assistant","message":{"id":"m%s","usage":{"input_tokens":1000,"output_tokens":50},"content":[%s]}}\n' "$n" "$1"
}

# call TOOL INPUT [IS_ERROR [RESULT]]
call() {
    block '{"type":"tool_use","id":"t'$n'","name":"'"$1"'","input":'"$2"'}'
    echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t'$((n - 1))'","content":"'"${4:-result}"'","is_error":'"${3:-false}"'}]}}'
}

# Marks the latest call as denied.
deny() { echo '{"type":"system","subtype":"permission_denied","tool_use_id":"t'$((n - 1))'"}'; }

load() { call Skill '{"skill":"'"$1"'"}' "$2"; }

finish() {
    text=$(printf '%s\n' "$1" | json)
    block '{"type":"text","text":'"$text"'}'
    printf '{"type":"result","subtype":"success","is_error":false,"total_cost_usd":%s,"result":%s}' "${cost:-0.01}" "$text"
}

