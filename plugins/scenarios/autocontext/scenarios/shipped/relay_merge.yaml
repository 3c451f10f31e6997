family: coordination
description: Book a room for a meeting. Three colleagues each know a part of what you need, and do not talk to each other.
max_steps: 6
state:
  staff: randint(3, 20)
  guests: randint(2, 15)
  room: choice(['Alder', 'Birch', 'Cedar', 'Elm', 'Fir'])
  briefed: false
  booked: "''"
opening: Meeting {randint(10, 99)} needs a room.
actions:
  ask:
    description: Ask a colleague what they know.
    arguments: [{name: who, choices: [manager, sales, facilities]}]
    effects:
      - {when: who == 'manager', say: "{staff} of our staff will come. Sales may bring others."}
      - {when: who == 'sales', say: "I am bringing {guests} guests."}
      - {when: who == 'facilities', say: Tell me how many will come in all.}
  brief_facilities:
    description: Give facilities the headcount.
    arguments: [{name: people, number: true}]
    effects: [{set: {briefed: people == staff + guests}, say: "For {people}, take {room if briefed else 'Oak'}."}]
  book:
    description: Book a room.
    arguments: [{name: name}]
    effects: [{set: {booked: lower(name)}, say: Booked., end: true}]
checks:
  - {goal: "Facilities is given the whole headcount, of staff and guests.", score: briefed}
  - {goal: The room that fits is booked., score: booked == lower(room)}
