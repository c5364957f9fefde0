name: shop
streams:
  orders:
    topic: orders
    time: placed_at
    grace: 10s
  paid:
    from: orders
    where: status == "paid"
    set:
      total: price * quantity
tables:
  revenue:
    from: paid
    group_by: country
    window: {tumbling: 1m}
    aggregate:
      orders: count()
      revenue: sum(total)
      buyers: count_distinct(customer)
      largest: max(total)
    retain: 1d
  products:
    from: paid
    group_by: product
    aggregate:
      units: sum(quantity)
      revenue: sum(total)
  declines:
    from: orders
    where: status == "declined"
    group_by: country
    aggregate:
      orders: count()
