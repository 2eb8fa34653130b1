# For Socket Mode. For the Events API, see docs/slack.md.
display_information:
  name: Jazz
  description: An agent that asks before it acts
features:
  bot_user:
    display_name: jazz
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - groups:history
      - im:history
      - mpim:history
      - im:write
      - chat:write
      - files:read
      - files:write
      - users:read
      - usergroups:read
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_mention
      - message.channels
      - message.groups
      - message.im
      - message.mpim
