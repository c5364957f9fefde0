name: sessions

tables:
  visits:
    topic: page-views
    time: at
    grace: 1h # phones that were offline report late
    idle: 2s
    where: not bot
    group_by: visitor
    window: {session: 30m}
    aggregate:
      views: count()
      landing: first(page)
      exit: last(page)
      checkouts: count_if(page == "/checkout")
    emit: final
    to: finished-visits

  # Derived from the visits. When a view merges two into one, both are subtracted.
  landing_pages:
    from: visits
    group_by: landing
    aggregate:
      visits: count()
      bounces: count_if(views == 1)
      sales: count_if(checkouts > 0)
