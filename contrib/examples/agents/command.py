import json
import sys

from chat import chat

given = json.load(sys.stdin)
team, expected = chat(given["context"]["prompt"], given["case"]["input"]), given["case"]["expected"]
right = team.lower() == expected
json.dump({"output": team, "score": int(right), "feedback": "" if right else f"It belongs to {expected}."}, sys.stdout)
