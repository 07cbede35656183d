skills: [skills]
competitors: [commit-message, gitignore, release-notes]

# The recordings were made by the built-in agent with a very small model. It needs the skill loaded
# from the start, and short, repeatable answers.
preload_skill: true
temperature: 0
max_tokens: 500

# These files in tests/transcripts are an agent's output, and no suites.
hide: [forked_skill.jsonl, subagent.jsonl, subagent_background.jsonl]
