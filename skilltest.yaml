skills: [skills]
competitors: [commit-message, gitignore, release-notes]

# The recordings were made by the built-in agent with a very small model. It needs the skill loaded
# from the start, and short, repeatable answers.
preload_skill: true
temperature: 0
max_tokens: 500

# The agents' output in tests/transcripts is no suite.
hide: [transcripts]
