# Made by tools/make_errors.py from spec/errors.txt. Do not edit.

NOT_FOUND = 100
OUT_OF_STOCK = 101
CARD_DECLINED = 102

MESSAGES = {}
MESSAGES[NOT_FOUND] = "No such order"
MESSAGES[OUT_OF_STOCK] = "The item has sold out"
MESSAGES[CARD_DECLINED] = "The card was declined"
