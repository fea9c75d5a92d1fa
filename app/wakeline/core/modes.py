"""What the modes mean, in the words that every front end uses."""

APPROVALS = {
    "strict": "Ask before every call, reads included",
    "ask": "Read freely; ask before edits and commands",
    "edits": "Read and edit freely; ask before commands",
    "auto": "Never ask; only your rules block a call",
}
PLAN_MODE = "The agent only reads until you accept its plan"
EFFORTS = {
    "default": "Leave it to the model",
    "off": "No reasoning",
    "low": "",
    "medium": "",
    "high": "",
    "xhigh": "Extra high",
    "max": "As much as the model can",
}
