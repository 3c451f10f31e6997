description: Rewrite a vague system prompt so that a model can follow it.
task_prompt: |-
  Rewrite this system prompt for a support desk's assistant: "Summarise the ticket. Be helpful."

  The summaries are read by engineers on call, on a phone. Each must have a one-line title, the product area, the
  severity (low, medium or high) and at most three bullet points. Some tickets are empty, in another language, or hold
  card numbers, which must never be repeated. Reply with the new prompt alone.
judge_rubric: Judge the prompt by how reliably a model given only that prompt would write the summaries that are wanted.
max_rounds: 3
quality_threshold: 0.85
rubric_dimensions:
  - {name: clarity, weight: 0.2, description: It can be read in only one way.}
  - {name: specificity, weight: 0.25, description: "It names the reader, the fields and how to choose a severity."}
  - {name: constraint_coverage, weight: 0.25, description: Every stated requirement is in it.}
  - {name: format_compliance, weight: 0.15, description: It fixes the exact layout of a summary.}
  - {name: edge_case_handling, weight: 0.15, description: "It covers empty, foreign and sensitive tickets."}
