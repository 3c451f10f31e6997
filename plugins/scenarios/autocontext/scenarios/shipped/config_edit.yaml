family: artifact_editing
description: You maintain two configuration files. Make the change that the ticket asks for and no other, then submit.
max_steps: 5
state:
  target: choice(['api', 'worker'])
  old_size: randint(2, 9)
  new_size: randint(10, 40)
  original: "'pool_timeout = ' + str(old_size) + '; pool = ' + str(old_size) + '; spare_pool = ' + str(old_size)"
  wanted: replace(original, '; pool = ' + str(old_size), '; pool = ' + str(new_size))
  api: original
  worker: original
  submitted: false
opening: "Ticket: set `pool` to {new_size} for the {target}."
actions:
  read:
    description: Show a file.
    arguments: [{name: file, choices: [api, worker]}]
    effects: [{say: "{api if file == 'api' else worker}"}]
  replace:
    description: Replace every occurrence of a text in a file.
    arguments: [{name: file, choices: [api, worker]}, {name: old}, {name: new}]
    requires: [{check: "old and old in (api if file == 'api' else worker)", otherwise: That text is not in the file.}]
    effects:
      - {when: file == 'api', say: "- {api}"}
      - {when: file == 'api', set: {api: "replace(api, old, new)"}, say: "+ {api}"}
      - {when: file == 'worker', say: "- {worker}"}
      - {when: file == 'worker', set: {worker: "replace(worker, old, new)"}, say: "+ {worker}"}
  submit:
    description: Finish.
    effects: [{set: {submitted: true}, say: Submitted., end: true}]
checks:
  - goal: The ticket's setting is changed.
    score: "'; pool = ' + str(new_size) + ';' in (api if target == 'api' else worker)"
  - goal: The change is submitted, and nothing else differs.
    score: submitted and [api, worker] == ([wanted, original] if target == 'api' else [original, wanted])
    weight: 2
