#!/bin/sh
# Stands in for Claude Code, at almost no cost. It loads the skill if the prompt says "Greet".
# skilltest passes the prompt on stdin, and caliper as an argument.

case $* in
*--version*) echo '0.0.0'; exit ;;
*guest*) prompt=$* ;;
*) read -r prompt ;;
esac

echo '{"type":"system","subtype":"init","model":"claude-sonnet-5-6"}'
case $prompt in *Greet*)
    echo '{"type":"assistant","message":{"id":"m1","content":[{"type":"tool_use","id":"t1","name":"Skill","input":{"skill":"greeter"}}]}}'
    echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":"Loaded"}]}}'
esac
echo '{"type":"assistant","message":{"id":"m2","usage":{"input_tokens":9,"output_tokens":1},"content":[{"type":"text","text":"Hello"}]}}'
echo '{"type":"result","subtype":"success","is_error":false,"result":"Hello","total_cost_usd":0.0001,"usage":{"input_tokens":9,"output_tokens":1}}'
