"""Run many prompts as bulk work. Run it again after a crash, and no prompt is computed twice."""

import hashlib

from solq import Client

countries = ["France", "Japan", "Kenya", "Peru", "Norway", "Canada", "Egypt", "Italy"]
prompts = [f"What is the capital of {country}?" for country in countries]

with Client() as client:
    # Queue everything first, so that the engine can batch it.
    jobs = [
        client.submit(
            prompt,
            max_tokens=24,
            temperature=0,
            priority="low",
            idempotency_key=f"capitals-{hashlib.sha256(prompt.encode()).hexdigest()}",
        )
        for prompt in prompts
    ]
    for country, job in zip(countries, jobs, strict=True):
        ended = client.wait(job.id)
        print(f"{country} [{ended.status}]: {ended.output!r}")
