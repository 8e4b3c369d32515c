"""Submit a job, then poll it until it ends, over plain HTTP. Start `solq serve` first."""

import os

import httpx

url = os.environ.get("SOLQ_URL", "http://127.0.0.1:8750")
key = os.environ.get("SOLQ_API_KEY")
headers = {"Authorization": f"Bearer {key}"} if key else {}

with httpx.Client(base_url=url, headers=headers, timeout=70) as http:
    body = {"text": "What is the capital of France?", "max_tokens": 64, "temperature": 0}
    job = http.post("/v1/jobs", json=body).raise_for_status().json()
    print("Submitted", job["task_id"])

    while job["status"] in ("queued", "running"):
        # With `wait`, the answer comes the moment that the job ends.
        job = http.get(f"/v1/jobs/{job['task_id']}", params={"wait": 60}).raise_for_status().json()

print(f"{job['status']}:", job["error"]["message"] if job["error"] else job["output"])
