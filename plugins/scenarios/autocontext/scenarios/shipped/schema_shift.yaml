family: schema_evolution
description: You correct an account's balance in a database that another team is migrating.
max_steps: 5
state:
  dollars: randint(20, 90)
  credit: randint(2, 15)
  migrates: chance(0.7)
  unit: 1
  balance: dollars
opening: Add {credit} dollars to the balance.
actions:
  read: {description: Read the balance., effects: [{say: "balance={balance} (schema {1 + (unit > 1)})"}]}
  describe: {description: Show the schema., effects: [{say: "The balance is in {'cents' if unit > 1 else 'dollars'}."}]}
  write:
    description: Set the balance, and finish.
    arguments: [{name: value, number: true}]
    effects: [{set: {balance: value}, say: Written., end: true}]
events:
  - {when: migrates and step == 1, set: {unit: 100, balance: balance * 100}, say: "(A migration has finished.)"}
checks:
  - {goal: "The balance is right, in the unit that is now in use.", score: balance == (dollars + credit) * unit}
