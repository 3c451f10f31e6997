description: Write a short technical article for a given reader.
task_prompt: |-
  Write an article of about 300 words that explains database indexes to a developer in their first job. Give it a
  title, subheadings and one worked example, and say when an index does harm. Work in the terms "query plan", "B-tree"
  and "full table scan".
judge_rubric: Judge the article as an editor of a programming magazine would.
max_rounds: 2
quality_threshold: 0.85
rubric_dimensions:
  - {name: readability, weight: 0.25, description: A beginner could follow it at one reading.}
  - {name: engagement, weight: 0.2, description: It gives a reason to read on.}
  - {name: factual_accuracy, weight: 0.25, description: Nothing in it is wrong or misleading.}
  - {name: structure, weight: 0.15, description: "It has the title, subheadings, example and length asked for."}
  - {name: keyword_integration, weight: 0.15, description: All three terms are used where they belong.}
