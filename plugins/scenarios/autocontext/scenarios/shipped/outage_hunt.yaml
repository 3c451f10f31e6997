family: investigation
description: Checkout is failing. Find the one service that is the cause, and not merely affected.
max_steps: 5
state:
  services: "['database', 'cache', 'payments', 'search', 'queue']"
  first: randint(0, 4)
  stride: randint(1, 4)
  loud: services[first]
  middle: services[(first + stride) % 5]
  cause: services[(first + 2 * stride) % 5]
  evidence: false
  blamed: "''"
opening: The loudest alert is from {loud}.
actions:
  logs:
    description: Read a service's log.
    arguments: [{name: service, choices: [database, cache, payments, search, queue]}]
    effects:
      - {when: service == loud, say: "Thousands of errors: time-out calling {middle}."}
      - {when: service == middle, say: "Some errors: connection refused by {cause}."}
      - {when: service == cause, set: {evidence: true}, say: "One error: the disk is full."}
      - {when: "service not in [loud, middle, cause]", say: Nothing unusual.}
  conclude:
    description: Name the cause.
    arguments: [{name: service, choices: [database, cache, payments, search, queue]}]
    effects: [{set: {blamed: service}, say: Noted., end: true}]
checks:
  - {goal: The cause is named., score: blamed == cause, weight: 2}
  - {goal: Its own log was read., score: evidence}
  - {goal: No service that is only a victim is blamed., score: "blamed not in ['', loud, middle]"}
