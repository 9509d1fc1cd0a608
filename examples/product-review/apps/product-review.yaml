description: Three roles debate a product proposal, and a judge decides.
nodes:
  - id: review
    type: team
    mode: debate
    prompt: Review this proposal. Say whether it should be built, in at most 150 words.
    max_rounds: 3
    members:
      - { name: product, instructions: 'You are the product manager. Judge the value to users and the market.' }
      - { name: engineer, instructions: 'You are the lead engineer. Judge feasibility, effort and upkeep.' }
      - { name: critic, instructions: 'You are the risk reviewer. Look for what could go wrong, and how badly.' }
    judge:
      instructions: You chair the review. Decide to build, revise or drop the proposal, and list the next steps.
