app: nightly
cron: 0 2 * * *
timezone: Europe/Berlin
input: { day: "{{ (timestamp(scheduled_at) - duration('12h')).date('Europe/Berlin') }}" }
