"""MATE and SI-MATE for one episode, one number at a time, as their papers write them.

`rewards[i][t]` is agent i's reward, and `values[i][t]` its V before step t, with one more at the end.
Each returns the shaped rewards, and the number of messages of each kind.
"""

from collections import Counter


def mate(rewards, values, gamma, token, reward_based=False):
    agents, steps, sent = range(len(rewards)), range(len(rewards[0])), Counter()
    shaped = [[] for _ in agents]
    for t in steps:

        def improvement(i, reward, t=t):
            if reward_based:
                return reward - (sum(rewards[i][:t]) / t if t else 0)
            return reward + gamma * values[i][t + 1] - values[i][t]

        requesters = [i for i in agents if improvement(i, rewards[i][t]) >= 0]
        request = [token if any(j != i for j in requesters) else 0 for i in agents]
        responses = [[] for _ in agents]
        for i in agents:
            for j in requesters:
                if j != i:
                    responses[j].append(token if improvement(i, rewards[i][t] + request[i]) >= 0 else -token)
                    sent.update(["request", "response"])
        for i in agents:
            shaped[i].append(rewards[i][t] + request[i] + min(responses[i], default=0))
    return shaped, sent


def si_mate(rewards, values, gamma, alpha, printed=False):
    agents, steps, sent = range(len(rewards)), range(len(rewards[0])), Counter()
    shaped, previous = [[] for _ in agents], 0
    for t in steps:

        def improvement(i, reward, t=t):
            return reward + gamma * values[i][t + 1] - values[i][t]

        utility = sum(improvement(k, rewards[k][t]) for k in agents)
        change, previous = utility - previous, utility
        sent["improvement"] += len(agents) * (len(agents) - 1)
        requests = {i: change for i in agents if change >= 0 and rewards[i][t] > 0}
        request = [max([x for j, x in requests.items() if j != i] + [0]) for i in agents]
        responses = [[] for _ in agents]
        for i in agents:
            for j, x in requests.items():
                if j != i:
                    responses[j].append(x if improvement(i, rewards[i][t] + request[i]) >= 0 else -x)
                    sent.update(["request", "response"])
        for i in agents:
            punishment = alpha * change if change < 0 and rewards[i][t] > 0 else 0
            response = min([*responses[i], 0]) if printed else min(responses[i], default=0)
            shaped[i].append(rewards[i][t] + request[i] + response + punishment)
    return shaped, sent
