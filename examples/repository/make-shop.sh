#!/bin/sh
# Makes a small git repository in a new folder: an AGENTS.md, three fixes with their tests, and a commit without one.
set -eu
mkdir -p "$(dirname "$1")"
mkdir "$1"
cd "$1"
git init --quiet --initial-branch=main

commit() { # with a fixed author and date, so that the hashes are the same for everyone
  git add --all
  GIT_AUTHOR_DATE=2026-01-01T12:00Z GIT_COMMITTER_DATE=2026-01-01T12:00Z \
    git -c user.name=example -c user.email=example@example.invalid -c commit.gpgsign=false commit --quiet --message "$1"
}

add_test() { # add_test FUNCTION CALL EXPECTED
  cat >"test_$1.py" <<TEST
import unittest

import shop


class Test(unittest.TestCase):
    def test_$1(self):
        self.assertEqual(shop.$2, $3)
TEST
}

replace() { # replace OLD NEW, in shop.py
  sed "s/$1/$2/" shop.py >shop.new
  mv shop.new shop.py
}

cat >AGENTS.md <<'TEXT'
# Working on the shop

Run `python3 -m unittest` before you finish. Amounts are whole cents.

## A tour of the code

All the code is in one module. `total` adds up the prices in a basket. `discounted` takes a voucher off an amount.
`shipping` gives the postage for an order, which is free for large ones. `average` gives the mean price of a basket.
Each function has a test file of its own, named after it, with one class that is built on the standard library's
unittest. The project has no dependencies, no build step and no configuration. It began as a script for one market
stall, and its functions still take plain lists and numbers.
TEXT
cat >shop.py <<'CODE'
def total(prices):
    return sum(prices)


def discounted(amount, voucher):
    return amount - voucher


def shipping(amount):
    return 0 if amount > 5000 else 499


def average(prices):
    return total(prices) // len(prices)
CODE
add_test total 'total([100, 250])' 350
commit "Start the shop"

replace 'amount - voucher' 'max(amount - voucher, 0)'
add_test discounted 'discounted(300, 500)' 0
commit "Never discount below zero"

replace 'amount > 5000' 'amount >= 5000'
add_test shipping 'shipping(5000)' 0
commit "Ship free at exactly 5000 cents"

echo "# The shop" >README.md
commit "Add a README"

replace 'len(prices)' 'max(len(prices), 1)'
add_test average 'average([])' 0
commit "Average an empty basket as 0"
