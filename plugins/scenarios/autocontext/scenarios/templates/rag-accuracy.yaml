description: Configure a retrieval pipeline so that its answers are grounded and cited.
task_prompt: |-
  A help centre of 3,000 articles is searched by embeddings alone, in chunks of 2,000 tokens with no overlap, and the
  top 2 chunks go to the model. Users report that searches for error codes find nothing, that answers mix up product
  versions, and that cited articles often do not say what is claimed.

  Give a better configuration as a JSON object with the keys chunking, search, reranking, citations and refusals. Under
  each, give its settings and a `why` that names the complaint it answers and what it costs.
judge_rubric: Judge the configuration by how well it would cure the three complaints. Settings must be concrete.
output_format: json_schema
max_rounds: 2
quality_threshold: 0.8
rubric_dimensions:
  - {name: retrieval_relevance, weight: 0.3, description: Exact codes and the right version would be found.}
  - {name: answer_grounding, weight: 0.25, description: The model would have the passages that it needs.}
  - {name: citation_accuracy, weight: 0.2, description: A claim could be traced to its passage.}
  - {name: hallucination_detection, weight: 0.15, description: An unsupported answer would be caught or refused.}
  - {name: parameter_justification, weight: 0.1, description: Each choice has a reason and a cost.}
