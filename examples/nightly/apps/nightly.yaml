description: Sorts a day's tickets, has the counts reviewed, and posts them.
input_schema: { type: object, required: [day], properties: { day: { type: string } } }
nodes:
  - id: pages
    type: loop
    until: page.next == null
    max_rounds: 1000
    nodes:
      - id: page
        type: tool
        tool: helpdesk.list_tickets
        arguments: { day: '{{ input.day }}', cursor: '{{ index == 0 ? 0.0 : previous.next }}' }
    output:
      next: '{{ page.next }}'
      tickets: '{{ index == 0 ? page.items : previous.tickets + page.items }}'

  - { id: texts, type: code, input: '{{ pages.tickets }}', code_file: texts.ts }

  - id: sorted
    type: loop
    each: texts
    concurrency: 32
    max_failures: 10
    nodes:
      - id: topic
        type: llm
        prompt: 'What is this ticket about? {{ item }}'
        output_schema: { type: object, required: [topic], properties: { topic: { enum: [billing, delivery, other] } } }

  - id: counts
    type: value
    value:
      billing: "{{ size(sorted.filter(one, one.?topic.orValue('') == 'billing')) }}"
      delivery: "{{ size(sorted.filter(one, one.?topic.orValue('') == 'delivery')) }}"
      unsorted: '{{ size(sorted.filter(one, has(one.error))) }}'

  - id: ask
    type: tool
    tool: helpdesk.request_review
    arguments: { counts: '{{ counts }}', callback_url: "{{ run.signal_url('reviewed') }}" }
  - { id: review, type: wait, signal: reviewed, schema: { type: object, required: [note] }, depends: [ask] }
  - { id: pause, type: wait, seconds: 1, depends: [review] }

  - id: report
    type: tool
    tool: helpdesk.post_report
    depends: [pause]
    arguments: { day: '{{ input.day }}', counts: '{{ counts }}', note: '{{ review.note }}' }
